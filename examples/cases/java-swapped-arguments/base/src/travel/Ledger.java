package travel;

public interface Ledger {
    /** Takes the amount out of {@code payer} and puts it into {@code payee}. */
    void post(String payee, String payer, long cents);
}
