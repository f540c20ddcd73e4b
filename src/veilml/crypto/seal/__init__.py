"""Homomorphic encryption, through TenSEAL's bindings of SEAL."""
