def notice(loan):
    return f"{loan.title} is due on {loan.due_date}."
