"""Three-party arithmetic on secret shares, modulo 2⁶⁴. docs/shares-proof.md has the proof.

Two providers, A and B, compute. A dealer, D, helps them and receives only seeds. A secret x is held
in one of three forms:

    input     A and B both hold x − r, and D holds r
    split     x = x_A + x_B + x_D
    masked    A holds x + R, B holds x − R, and D holds R

All three servers run the same program, each on its own part.
"""
