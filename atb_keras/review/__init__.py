"""`atb review`: a server on loopback, and the page in `static/` on which people look, listen and correct."""
