"""Homomorphic encryption. All lattice arithmetic is Microsoft SEAL's, through TenSEAL."""
