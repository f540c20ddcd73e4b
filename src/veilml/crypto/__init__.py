"""Keys and protocols that stand on libsodium and SEAL."""
