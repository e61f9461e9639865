from flask import Blueprint, g, jsonify, request

orders = Blueprint("orders", __name__)


@orders.get("/orders")
def list_orders():
    status = request.args.get("status", "open")
    rows = g.db.execute(
        "SELECT id, total FROM orders WHERE customer_id = ? AND status = ?",
        (g.customer.id, status),
    )
    return jsonify([dict(row) for row in rows])
