from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.urls import include, path, re_path

from annotation.crowds import views as workers
from annotation.views import rate
from dashboard import errors
from dashboard.views import (
    accounts,
    actions,
    audits,
    crowds,
    evaluations,
    examining,
    history,
    importing,
    items,
    launching,
    members,
    projects,
    quality,
    reviews,
)
from hellaswag_site import monitoring

handler400, handler403 = errors.bad_request, errors.forbidden
handler404, handler500 = errors.not_found, errors.server_error

_project = [
    path("", projects.overview, name="project"),
    path("items/", items.items, name="items"),
    path("items/<int:number>/", items.story, name="item"),
    path("history/", history.history, name="history"),
    path("runs/<int:run_id>/chart.<slug:suffix>", history.chart, name="chart"),
    path("agreement.<slug:suffix>", history.agreement, name="agreement"),
    path("items/add/", importing.add_items, name="add-items"),
    path("build/", actions.build, name="build"),
    path("validation/", actions.validation, name="validation"),
    path("validation/pause/", actions.pause, name="pause"),
    path("retrain/", actions.retrain, name="retrain"),
    path("about/", actions.about, name="about"),
    path("releases/", actions.release, name="release"),
    path("releases/<int:version>/study/", actions.study, name="study"),
    path("releases/<int:version>/<slug:part>/", actions.download, name="download"),
    path("jobs/<int:job_id>/", history.job, name="job"),
    path("jobs/<int:job_id>/cancel/", history.change_job, {"resume": False}, name="cancel-job"),
    path("jobs/<int:job_id>/resume/", history.change_job, {"resume": True}, name="resume-job"),
    path("members/", members.members, name="members"),
    path("members/<int:member_id>/remove/", members.remove, name="remove-member"),
    path("annotators/", quality.annotators, name="annotators"),
    path("annotators/<int:annotator_id>/", quality.change_annotator, name="change-annotator"),
    path("guidance/", quality.guidance, name="guidance"),
    path("guidance/tasks/", quality.write_task, name="add-task"),
    path("guidance/tasks/<int:task_id>/", quality.write_task, name="edit-task"),
    path("guidance/tasks/<int:task_id>/retire/", quality.retire_task, name="retire-task"),
    path("crowds/", crowds.index, name="crowds"),
    path("crowds/new/<slug:crowd>/", launching.launch, name="launch"),
    path("crowds/<int:recruitment_id>/", crowds.recruitment, name="recruitment"),
    path("crowds/<int:recruitment_id>/ledger.csv", crowds.ledger, name="ledger"),
    path("crowds/sittings/<int:sitting_id>/", crowds.sitting, name="sitting"),
    path("examine/<slug:kind>/", examining.start, name="examine"),
    path("audits/", audits.index, name="audits"),
    path("audits/<int:audit_id>/", audits.audit, name="audit"),
    path("audits/<int:audit_id>/<name>", audits.download, name="audit-file"),
    path("evaluations/", evaluations.index, name="evaluations"),
    path("evaluations/<int:evaluation_id>/", evaluations.evaluation, name="evaluation"),
    path("transfers/<int:transfer_id>/", evaluations.transfer, name="transfer"),
    path("results/<int:version>/", evaluations.results, name="results"),
    path("review/", reviews.queue, name="queue"),
    path("review/<int:number>/", reviews.review, name="review"),
    path("faults.csv", reviews.faults, name="faults"),
    path("rate/", rate, name="rate"),
    path("choose/<int:campaign_id>/", rate, name="choose"),
]

urlpatterns = [
    path("", projects.home, name="home"),
    path("livez", monitoring.live, name="live"),
    path("healthz", monitoring.ready, name="ready"),
    path("metrics", monitoring.metrics, name="metrics"),
    path("sign-in/", accounts.sign_in, name="login"),
    path("sign-in/<int:user_id>/<token>/", accounts.sign_in_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(), name="logout"),
    path("reset/", accounts.ResetPassword.as_view(), name="reset"),
    path(
        "welcome/<uidb64>/<token>/",
        accounts.ChoosePassword.as_view(),
        name="password_reset_confirm",
    ),
    path("account/", accounts.account, name="account"),
    path("password/", accounts.password, name="password"),
    path("admin/", admin.site.urls),
    path("new/", importing.new_project, name="new-project"),
    path("projects/<slug>/", include(_project)),
    path("api/v1/", include("dashboard.api.urls")),
    path("hooks/prolific/", workers.prolific_webhook, name="prolific-webhook"),
    re_path(r"^work/(?P<key>[0-9a-f]{32})/$", workers.work, name="work"),
    re_path(r"^work/", workers.unknown, name="no-work"),
]
