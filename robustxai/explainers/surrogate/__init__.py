"""Models of a model's answers, shared by ``RealRows`` and the audit."""
