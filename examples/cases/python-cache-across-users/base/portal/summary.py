from portal.billing import unpaid_invoices


def summary(account, period):
    invoices = unpaid_invoices(account.id, period)
    return {"name": account.name, "owed": sum(invoice.total for invoice in invoices)}
