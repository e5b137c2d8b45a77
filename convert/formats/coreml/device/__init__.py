"""What published reports say of a Core ML model: forms that devices get wrong, and what leaves the Neural Engine."""
