"""The mathematics that several attacks share. Arrays in, arrays out."""
