"""Pictures of results: overlays on the video, and figures for a paper."""
