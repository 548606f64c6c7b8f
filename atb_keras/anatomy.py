"""The names of the contours and landmarks, in the order that every array uses."""

# C1: upper lip, palate and velum. C2: jaw, lower lip, tongue and epiglottis. C3: pharyngeal wall.
RINGS = ("C1", "C2", "C3")
# The two sides of the airway, cut from the rings. Both run from the lips to the larynx.
BOUNDARIES = ("upper", "lower")
CONTOURS = RINGS + BOUNDARIES

# Upper lip, lower lip, tongue base (the dip behind the lower lip), velum tip, and where the glottis begins.
LANDMARKS = ("UL", "LL", "TB", "VEL", "GLTB")
UL, LL, TB, VEL, GLTB = range(len(LANDMARKS))
RING_OF_LANDMARK = ("C1", "C2", "C2", "C1", "C3")
