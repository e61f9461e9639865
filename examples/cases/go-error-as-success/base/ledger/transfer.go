package ledger

import "database/sql"

func Transfer(db *sql.DB, from, to, cents int64) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback()

	if err = move(tx, from, to, cents); err != nil {
		return err
	}
	_, err = tx.Exec("INSERT INTO audit VALUES ($1, $2, $3)", from, to, cents)
	if err != nil {
		return err
	}
	return tx.Commit()
}
