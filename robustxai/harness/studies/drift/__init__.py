"""How far generators move an honest model's values."""
