<?php

final class OrderExport
{
    public function __construct(private PDO $db) {}

    /** Runs nightly over every order: a few hundred thousand rows. */
    public function rows(): Generator
    {
        foreach ($this->db->query('SELECT id, customer_id, total FROM orders') as $order) {
            yield [$order['id'], $order['total']];
        }
    }
}
