"""grstool score"""

from grstool.core import commands
from grstool.domain.scoring import score_job
from grstool.workflows.jobs import check_settings, plan_jobs
from grstool.workflows.run import Run
from grstool.workflows.score_outputs import ENDINGS, write_outputs


def score(settings: commands.Score, run: Run) -> None:
    check_settings(settings)
    if settings.freeze or settings.shard:
        run.need_files()
    if settings.shard:
        from grstool.workflows.shards import write_shard

        return write_shard(settings, run)
    run.plan(*ENDINGS, *[".model"] * settings.freeze)
    if settings.cluster:
        from grstool.workflows.cluster import score_on_cluster

        return score_on_cluster(settings, run)
    cohort, jobs, failures = plan_jobs(settings, run.work)
    run.plan(
        reading=[*cohort.files, *(path for job in jobs[: bool(settings.weights)] for path in job.model.weights.paths)]
    )
    results = [score_job(job, cohort, run.work, error_rate=settings.error_rate) for job in jobs]
    return write_outputs(jobs, results, failures, settings, run)
