from flask import Blueprint, g, jsonify, request

books = Blueprint("books", __name__)


@books.get("/books")
def list_books():
    shelf = request.args.get("shelf", "new")
    rows = g.db.execute("SELECT id, title FROM books WHERE shelf = ? LIMIT 50", (shelf,))
    return jsonify([dict(row) for row in rows])
