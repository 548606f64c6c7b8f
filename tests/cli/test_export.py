def test_exporting_prints_one_line_and_none_of_tensorflows_notices(atb, tmp_path, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    done = atb("export", "bundled", "-o", "compact.onnx", cwd=tmp_path)
    (line,) = (done.stdout + done.stderr).splitlines()
    assert line.startswith("Wrote compact.onnx")
