"""Values as bits: fields, quantisers, trellises and the arithmetic coder."""
