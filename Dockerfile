# docker build -t atb .                        for the CPU
# docker build -t atb-gpu --build-arg GPU=1 .  adds the CUDA libraries that TensorFlow trains with
FROM python:3.11-slim AS build
ARG GPU=0
RUN python -m venv /opt/atb
COPY . /source
RUN /opt/atb/bin/pip install --no-cache-dir /source $(test "$GPU" = 1 && echo "tensorflow[and-cuda]")

FROM python:3.11-slim
COPY --from=build /opt/atb /opt/atb
RUN useradd --uid 1000 atb && install -d -o atb /data
# Keras and Matplotlib write to the home folder, and `docker run --user` may name someone who has none.
ENV PATH=/opt/atb/bin:$PATH HOME=/tmp
USER atb
WORKDIR /data
ENTRYPOINT ["atb"]
CMD ["--help"]
