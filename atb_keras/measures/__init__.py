"""From contours to phonetics, as `docs/measures.md` defines it.

In this package a point is a complex number, in the units of the measures: x runs from the lips backwards and y runs up.
"""
