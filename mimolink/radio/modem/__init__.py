"""A single-carrier modem for any block of complex symbols, on one or more streams.

`frame.py` lays the symbols among pilots, and `pulses.py` shapes them. `receiver.py` undoes both,
and calls the other modules in turn. Frequencies are shares of the symbol rate throughout.
"""
