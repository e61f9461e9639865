def from_partner_library(loan, row):
    loan.title = row["title"].strip()
    loan.due_date = row["due"].strip()
