package travel;

public class Cancellations {
    private static final String HOUSE = "house";
    private final Ledger ledger;

    public Cancellations(Ledger ledger) {
        this.ledger = ledger;
    }

    public void cancel(Booking booking) {
        if (booking.isCancelled()) {
            return;
        }
        booking.markCancelled();
    }
}
