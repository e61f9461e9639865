pub fn slowest(millis: &[u32]) -> Option<u32> {
    millis.iter().copied().max()
}
