"""With "create", makes the table and prints the IDs of new rows. With "changes", prints what Alembic would change."""

import sys

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    item: Mapped[str]


with Session(create_engine("postgresql+psycopg://")) as session:
    if sys.argv[1] == "create":
        Base.metadata.create_all(session.get_bind())
        orders = [Order(item=item) for item in ("tea", "rice", "salt")]
        session.add_all(orders)
        session.commit()
        print(*(order.id for order in orders))
    else:
        print(*compare_metadata(MigrationContext.configure(session.connection()), Base.metadata))
