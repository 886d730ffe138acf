#!/usr/bin/env python3
"""Makes keepon's table of models from LiteLLM's catalogue.

    pip download --no-deps litellm && scripts/model_table.py litellm-*.whl

It reads the wheel without installing it, and rewrites the table and the copy of the catalogue's licence.
"""

import argparse
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Facts = dict[str, Any]

FOLDER = Path(__file__).resolve().parent.parent / "crates/keepon-model/models"
CATALOGUE = "litellm/model_prices_and_context_window_backup.json"
COLUMNS = "id maker window max_output input output cache_read cache_write tier_above tier_input tier_output thinking"

# LiteLLM's name for a seller, and keepon's for the maker. The first seller of a model gives its row, so the clouds
# add only the Claude models that Anthropic no longer sells itself.
MAKERS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "deepseek": "deepseek",
    "moonshot": "kimi",
    "zai": "glm",
    "gemini": "gemini",
    "bedrock_converse": "anthropic",
    "vertex_ai-anthropic_models": "anthropic",
}


def plain_id(name: str, maker: str) -> str | None:
    """The maker's own id, or None for a name that is not one of its models."""
    name = name.rsplit("/", 1)[-1]
    if maker != "anthropic":
        return None if name.startswith("ft:") else name
    match = re.fullmatch(r"(?:anthropic\.)?(claude-[a-z0-9-]+?)(?:[-@]20\d{6}|@default)?(?:-v\d(?::\d)?)?", name)
    return match[1] if match else None


def is_usable(facts: Facts) -> bool:
    """Whether an agent can work with it, and its price and window are known. A price of zero is a free tier's."""
    needed = ("max_input_tokens", "input_cost_per_token", "output_cost_per_token")
    can_work = facts.get("mode") in ("chat", "responses") and facts.get("supports_function_calling", False)
    return bool(can_work) and all(facts.get(key) for key in needed)


def tier(facts: Facts) -> list[float]:
    """The prompt size past which a request costs more, and the factors for input and output."""
    for key in facts:
        if match := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key):
            output = facts.get("output_cost_per_token" + match[1], facts["output_cost_per_token"])
            factors = [facts[key] / facts["input_cost_per_token"], output / facts["output_cost_per_token"]]
            return [int(match[2]) * 1000, *factors]
    return [0, 1, 1]


def thinking(facts: Facts, maker: str) -> str:
    if not facts.get("supports_reasoning"):
        return "never"
    if maker != "anthropic":
        return "own"
    if facts.get("supports_adaptive_thinking"):
        return "adaptive"
    return "budget+effort" if facts.get("supports_output_config") else "budget"


def row(model: str, maker: str, facts: Facts) -> str:
    sizes = [facts["max_input_tokens"], facts.get("max_output_tokens") or 64_000]
    prices = [facts["input_cost_per_token"], facts["output_cost_per_token"]]
    # Cached tokens with no price of their own cost what other input does.
    prices += [facts.get(f"cache_{use}_input_token_cost") or prices[0] for use in ("read", "creation")]
    numbers = [f"{number:.10g}" for number in [*sizes, *(price * 1e6 for price in prices), *tier(facts)]]
    return "\t".join([model, maker, *numbers, thinking(facts, maker)])


def rows(catalogue: dict[str, Facts]) -> Iterator[str]:
    seen: set[str] = set()
    for seller, maker in MAKERS.items():
        # The shortest name first: a model's undated entry is the one that is kept up to date.
        for name in sorted(catalogue, key=len):
            facts = catalogue[name]
            model = plain_id(name, maker) if facts.get("litellm_provider") == seller else None
            if model and model not in seen and is_usable(facts):
                seen.add(model)
                yield row(model, maker, facts)


def read_wheel(path: Path) -> tuple[str, dict[str, Facts], str]:
    """The version, the catalogue and the licence."""
    with zipfile.ZipFile(path) as wheel:
        for name in wheel.namelist():
            if match := re.fullmatch(r"litellm-(.+)\.dist-info/(?:licenses/)?LICENSE", name):
                return match[1], json.loads(wheel.read(CATALOGUE)), wheel.read(name).decode()
    raise KeyError("it has no licence file of LiteLLM's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wheel", type=Path, help="LiteLLM's wheel")
    path = parser.parse_args().wheel
    try:
        version, catalogue, licence = read_wheel(path)
    except (OSError, KeyError, ValueError, zipfile.BadZipFile) as problem:
        sys.exit(f"{path}: {problem}; `pip download --no-deps litellm` fetches the wheel")
    table = sorted(rows(catalogue))
    if missing := set(MAKERS.values()) - {line.split("\t")[1] for line in table}:
        sys.exit(f"the catalogue has no model of {', '.join(sorted(missing))}; bring MAKERS in this script up to date")
    head = [
        f"# Made by scripts/model_table.py from the catalogue of LiteLLM {version}. Corrections go in own.tsv.",
        "# The data is copyright Berri AI, under the MIT licence: see LICENSE-LITELLM.",
        "# " + COLUMNS.replace(" ", "\t"),
    ]
    (FOLDER / "listed.tsv").write_text("\n".join([*head, *table, ""]))
    (FOLDER / "LICENSE-LITELLM").write_text(licence)
    print(f"{len(table)} models from LiteLLM {version}")


if __name__ == "__main__":
    main()
