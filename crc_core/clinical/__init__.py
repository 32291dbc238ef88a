"""Clinical knowledge: settings, the reference model, guideline flags, published scores, the index."""
