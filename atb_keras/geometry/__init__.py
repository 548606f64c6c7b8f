"""Arrays in, arrays out. Points are (x, y), y points down, and (0, 0) is the centre of the top-left pixel."""
