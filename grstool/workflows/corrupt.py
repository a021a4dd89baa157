"""grstool corrupt"""

from collections import Counter
from dataclasses import replace
from typing import Any

from grstool.core import commands
from grstool.core.errors import InputError
from grstool.core.settings import Filters
from grstool.core.types import Page, Request, Variants
from grstool.domain.cohort import open_cohort, variant_filter
from grstool.domain.noise import damage, happens, seeded, variant_keys
from grstool.domain.scan import visit_pages
from grstool.domain.summing import block_rows
from grstool.domain.turns import Turn
from grstool.formats.blocks import as_calls, compact
from grstool.formats.writers import WRITERS
from grstool.workflows.run import Run


def corrupt(settings: commands.Corrupt, run: Run) -> None:
    run.need_files()
    cohort, work = open_cohort(settings, run.work), run.work
    run.plan(*WRITERS[settings.export].endings, reading=cohort.files)
    listed = variant_filter(Filters(extract=settings.only))  # type: ignore[arg-type]
    tables = [
        None if source.streamed else Variants.concat(list(visit_pages(cohort, file, Request(), _variants, work)))
        for file, source in enumerate(cohort.sources)
    ]
    contigs = [name for table in tables if table for name in table.chrom.unique().to_pylist()]
    contigs += [name for source in cohort.sources for name in source.declared]
    writer = WRITERS[settings.export](run.create, cohort.samples, dict.fromkeys(contigs))

    def spoil(page: Page, turn: Turn | None = None) -> tuple[Any, Counter[str]]:
        variants = page.variants[cohort.filter.passes(page.variants)]
        keys, open_to = variant_keys(variants), ~listed.leaves_out(variants)
        kept = ~(open_to & happens(seeded(keys, settings.seed, 1), settings.drop_rate))
        counts = Counter(
            variants_read=len(kept), variants_listed=int(open_to.sum()), variants_dropped=int((~kept).sum())
        )
        if not kept.any():
            return None, counts
        variants, keys, open_to = variants[kept], seeded(keys[kept], settings.seed, 2), open_to[kept]
        block = compact(cohort.chosen(variants.file[0], page.read(variants)))
        if not block.packed and settings.export == "bed":
            work.warn("Dosages were rounded to calls, which is all that a .bed holds. --export vcf keeps them.")
        calls = as_calls(block) if block.packed or settings.export == "bed" else block.data
        part = calls if open_to.all() else calls[open_to]
        damage(part, keys[open_to], settings.rate, settings.missing_rate)
        if part is not calls:
            calls[open_to] = part
        return writer.encode(variants, calls), counts

    counts: Counter[str] = Counter()
    for file, (source, table) in enumerate(zip(cohort.sources, tables)):
        if table is None:
            spoiled = visit_pages(cohort, file, Request(page_bytes=4 << 20), spoil, work, "Corrupting")
        else:
            size = block_rows(len(source.samples), True, 1, replace(work, memory=1 << 40))
            pages = [Page(table[first : first + size], source.read, 0) for first in range(0, len(table), size)]
            spoiled = work.track("Corrupting", work.map(spoil, pages), len(pages))
        for encoded, more in spoiled:
            writer.write([encoded] if encoded else [])
            counts.update(more)
    if counts["variants_read"] == counts["variants_dropped"]:
        raise InputError(f"No variant of {cohort.sources[0].path} is left. Check --drop-rate and the filters.")
    if not counts["variants_listed"]:
        raise InputError(f"{settings.only} names no variant of the genotypes. List their IDs.")
    writer.finish(cohort.samples)
    run.record["counts"] = {"people": len(cohort.samples), **counts}
    run.report.notes.append(
        f"Copied {len(cohort.samples):,} people and {counts['variants_read']:,} variants, "
        f"less {counts['variants_dropped']:,} dropped."
    )


def _variants(page: Page, turn: Turn) -> Variants:
    return page.variants
