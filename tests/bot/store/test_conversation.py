from agents.conversation.memory import Memory
from agents.retrieval.conventions import ProposedConvention
from bot.store.conventions import ConventionStore, conventions_by_repository
from bot.store.memories import StoredMemory
from bot.store.retention import forget_installation
from bot.types import Repository

SHOP = Repository(installation=1, id=5_000_000_001, owner="acme", name="shop")
BLOG = Repository(installation=2, id=5_000_000_002, owner="acme", name="blog")


def test_data_is_private_to_its_repository_and_deleted_on_uninstall(database):
    rule, memory = (
        ProposedConvention.of("重量用克。").signed("writer", "url"),
        Memory(summary="So far.", through=6_000_000_000),
    )
    for repository in (SHOP, BLOG):
        ConventionStore(database, repository).add(rule)
    ConventionStore(database, SHOP).add(rule.model_copy(update={"by": "latecomer"}))
    ConventionStore(database, BLOG).remove(rule.id)
    assert conventions_by_repository(database) == {"acme/shop": [rule]}

    stored = StoredMemory(database, SHOP, 1, 6_000_000_000)
    stored.save(memory)
    assert stored.load() == memory
    assert (
        StoredMemory(database, SHOP, 1, None).load()
        == StoredMemory(database, BLOG, 1, 6_000_000_000).load()
        == Memory()
    )

    forget_installation(database, SHOP.installation)
    assert (ConventionStore(database, SHOP).all(), stored.load()) == ((), Memory())
