from django.contrib.auth import views as auth
from django.urls import include, path, re_path, reverse_lazy

from annotation.crowds import views as workers
from annotation.views import TakeTurn, rate
from dashboard.views import (
    actions,
    audits,
    crowds,
    evaluations,
    examining,
    history,
    importing,
    items,
    launching,
    people,
    projects,
    quality,
    reviews,
)
from workflow.loop import advance

_welcome = auth.PasswordResetConfirmView.as_view(
    template_name="registration/password.html",
    post_reset_login=True,
    success_url=reverse_lazy("home"),
)

_project = [
    path("", projects.overview, name="project"),
    path("items/", items.items, name="items"),
    path("items/<int:number>/", items.story, name="item"),
    path("history/", history.history, name="history"),
    path("runs/<int:run_id>/chart.<slug:suffix>", history.chart, name="chart"),
    path("items/add/", importing.add_items, name="add-items"),
    path("build/", actions.build, name="build"),
    path("validation/", actions.validation, name="validation"),
    path("validation/pause/", actions.pause, name="pause"),
    path("retrain/", actions.retrain, name="retrain"),
    path("about/", actions.about, name="about"),
    path("releases/", actions.release, name="release"),
    path("releases/<int:version>/study/", actions.study, name="study"),
    path("releases/<int:version>/<slug:part>/", actions.download, name="download"),
    path("jobs/<int:job_id>/cancel/", actions.change_job, {"resume": False}, name="cancel-job"),
    path("jobs/<int:job_id>/resume/", actions.change_job, {"resume": True}, name="resume-job"),
    path("members/", people.members, name="members"),
    path("members/<int:member_id>/remove/", people.remove_member, name="remove-member"),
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
    path("healthz", projects.health, name="health"),
    path("sign-in/", auth.LoginView.as_view(redirect_authenticated_user=True), name="login"),
    path("sign-in/<int:user_id>/<token>/", people.sign_in_link, name="sign-in-link"),
    path("sign-out/", auth.LogoutView.as_view(), name="logout"),
    path("welcome/<uidb64>/<token>/", _welcome, name="welcome"),
    path("password/", people.password, name="password"),
    path("new/", importing.new_project, name="new-project"),
    path("projects/<slug>/", include(_project)),
    path("api/v1/turn/", TakeTurn.as_view(advance=advance), name="turn"),
    path("hooks/prolific/", workers.prolific_webhook, name="prolific-webhook"),
    re_path(r"^work/(?P<key>[0-9a-f]{32})/$", workers.work, name="work"),
    re_path(r"^work/", workers.unknown),
]
