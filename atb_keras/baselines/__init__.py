"""The two methods without a network that the 3D-CNN paper compares with."""
