"""Two conversations in one event loop, each with a DataFrame that lasts from turn to turn.

Needs pandas.
"""

import asyncio
import sys

from llm_sandbox import AsyncSandboxSession, InteractiveSandboxSession, SandboxTimeoutError

SALES = {
    "north": "product,units,price\ntea,10,2.5\ncoffee,4,6\ntea,2,2.5\n",
    "south": "product,units,price\ntea,1,2.5\ncoffee,9,6\n",
}

# In an agent, a model writes each turn after it has read the reply to the last. With each is the
# number of seconds that it may take.
TURNS = [
    ("import pandas as pd\nsales = pd.read_csv('sales.csv')\nlen(sales)", 60),
    ("sales['revenue'] = sales.units * sales.price\nfloat(sales.revenue.sum())", 60),
    ("sales.profit", 60),
    ("while True: pass", 1),
    ("sales.drop(sales.index, inplace=True)\nimport ctypes\nctypes.string_at(0)", 60),
    ("sales.groupby('product').revenue.sum().idxmax()", 60),
]


async def reply_to(session: AsyncSandboxSession, code: str, seconds: float) -> str:
    """Run one turn, and return what the model should be told."""
    try:
        result = await session.run(code, timeout=seconds)
    except SandboxTimeoutError as error:
        return str(error)
    if result.success():
        return result.stdout.strip()
    return result.hint or result.stderr.strip().rpartition("\n")[2]


async def converse(backend: str, table: str) -> list[str]:
    async with AsyncSandboxSession(InteractiveSandboxSession(backend=backend)) as session:
        await session.write_file("sales.csv", table)
        return [await reply_to(session, code, seconds) for code, seconds in TURNS]


async def main(backend: str = "native") -> None:
    conversations = await asyncio.gather(*(converse(backend, table) for table in SALES.values()))
    for region, replies in zip(SALES, conversations, strict=True):
        for reply in replies:
            print(f"{region}: {reply}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
