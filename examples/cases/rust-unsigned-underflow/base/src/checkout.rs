pub struct Cart {
    pub line_cents: Vec<u64>,
}

/// What the customer's card is charged.
pub fn amount_due(cart: &Cart) -> u64 {
    cart.line_cents.iter().sum()
}
