"""The mathematics that several recoveries share. Arrays in, arrays out."""
