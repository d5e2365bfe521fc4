"""Posts invoices through Django, and prints their numbers."""

import os
from datetime import date

import django
from django.conf import settings
from django.db import DatabaseError, connection, models, transaction

settings.configure(
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
    }
)
django.setup()


class Invoice(models.Model):
    id = models.BigAutoField(primary_key=True)
    company = models.IntegerField()
    kind = models.TextField(default="INV")
    state = models.TextField(default="draft")
    issued = models.DateField(null=True)
    number = models.TextField(blank=True)

    class Meta:
        app_label = "billing"
        db_table = "invoices"


def post(invoice: Invoice, day: date) -> str:
    with transaction.atomic():
        invoice.state, invoice.issued = "posted", day
        invoice.save()
    invoice.refresh_from_db(fields=["number"])
    return invoice.number


DAY = date(2027, 3, 1)
first, second, third, unwanted = (Invoice.objects.create(company=1) for _ in range(4))
stale = Invoice.objects.get(id=second.id)
unwanted.delete()
print(post(second, DAY))
print(post(Invoice.objects.create(company=1, kind="CN"), DAY))
print(post(first, DAY))

stale.state, stale.issued = "paid", DAY
stale.save()
print("kept", Invoice.objects.get(id=stale.id).number)

with transaction.atomic():
    Invoice.objects.filter(id=third.id).update(state="posted", issued=DAY)
    connection.cursor().execute("SET CONSTRAINTS ALL IMMEDIATE")
    print("early", Invoice.objects.get(id=third.id).number)
    transaction.set_rollback(True)

try:
    post(first, date(2028, 1, 1))
except DatabaseError:
    print("refused")
print(post(third, DAY))
