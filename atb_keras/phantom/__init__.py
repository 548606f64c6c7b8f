"""A synthetic talking head, seen as real-time MRI sees it, with exact contours."""

from atb_keras.phantom.head import synthesize
from atb_keras.phantom.speech import sample_transcript

__all__ = ["sample_transcript", "synthesize"]
