from django.contrib.auth import views as auth
from django.urls import include, path, reverse_lazy

from annotation.views import NextTask, rate
from dashboard.views import actions, people, projects
from workflow.loop import advance

_welcome = auth.PasswordResetConfirmView.as_view(
    template_name="registration/password.html",
    post_reset_login=True,
    success_url=reverse_lazy("home"),
)

_project = [
    path("", projects.overview, name="project"),
    path("items/", projects.items, name="items"),
    path("items/add/", projects.add_items, name="add-items"),
    path("build/", actions.build, name="build"),
    path("validation/", actions.validation, name="validation"),
    path("validation/pause/", actions.pause, name="pause"),
    path("retrain/", actions.retrain, name="retrain"),
    path("releases/", actions.release, name="release"),
    path("releases/<int:version>/<slug:part>/", actions.download, name="download"),
    path("jobs/<int:job_id>/cancel/", actions.change_job, {"resume": False}, name="cancel-job"),
    path("jobs/<int:job_id>/resume/", actions.change_job, {"resume": True}, name="resume-job"),
    path("members/", people.members, name="members"),
    path("members/<int:member_id>/remove/", people.remove_member, name="remove-member"),
    path("rate/", rate, name="rate"),
]

urlpatterns = [
    path("", projects.home, name="home"),
    path("healthz", projects.health, name="health"),
    path("sign-in/", auth.LoginView.as_view(redirect_authenticated_user=True), name="login"),
    path("sign-in/<int:user_id>/<token>/", people.sign_in_link, name="sign-in-link"),
    path("sign-out/", auth.LogoutView.as_view(), name="logout"),
    path("welcome/<uidb64>/<token>/", _welcome, name="welcome"),
    path("password/", people.password, name="password"),
    path("new/", projects.new_project, name="new-project"),
    path("projects/<slug>/", include(_project)),
    path("api/v1/projects/<slug>/next-task/", NextTask.as_view(advance=advance), name="next-task"),
]
