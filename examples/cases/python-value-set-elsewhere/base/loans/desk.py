from datetime import date, timedelta


def lend(loan):
    loan.due_date = date.today() + timedelta(days=21)
