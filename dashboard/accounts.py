"""Accounts and the links that open them. No account ever has a default password."""

from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator, default_token_generator
from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from corpus.models import Member, Project
from hellaswag.errors import WorkbenchError


class SignInTokens(PasswordResetTokenGenerator):
    """A token dies when its user next signs in, and after three days."""

    key_salt = "dashboard.accounts.SignInTokens"

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        # Django's own drops the microseconds, which lets a link work twice within one second.
        return f"{user.pk}{user.password}{user.last_login}{timestamp}"


sign_in_tokens = SignInTokens()


def sign_in_path(user: User) -> str:
    return reverse("sign-in-link", args=[user.pk, sign_in_tokens.make_token(user)])


@transaction.atomic
def ensure_admin() -> User:
    """The first admin, who is created if there is none."""
    if admin := User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first():
        return admin
    if User.objects.filter(username="admin").exists():
        raise WorkbenchError(
            "No admin is active. Create one with: python manage.py createsuperuser"
        )
    return User.objects.create_superuser("admin")


def get_user(username: str) -> User:
    if user := User.objects.filter(username=username, is_active=True).first():
        return user
    raise WorkbenchError(f"There is no user '{username}'.")


def password_path(user: User) -> str:
    uid = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("password_reset_confirm", args=[uid, default_token_generator.make_token(user)])


@transaction.atomic
def add_member(
    project: Project, username: str, role: str, by: User | None = None
) -> tuple[Member, str | None]:
    """With the path at which a new user chooses a password.

    An existing user gets no link, or any owner could take over any account.
    """
    ensure_admin()  # first, so that nobody else takes that name
    username = User.normalize_username(username)
    user, path = User.objects.filter(username__iexact=username).first(), None
    if user is None:
        user = User(username=username)
        user.set_unusable_password()
        try:
            user.full_clean()
        except ValidationError as error:
            raise WorkbenchError(" ".join(error.messages)) from None
        user.save()
        path = password_path(user)
    if user == by and role != Member.Role.OWNER and not user.is_superuser:
        raise WorkbenchError("You cannot give up your own role. Ask another owner, or an admin.")
    member, _ = Member.objects.update_or_create(project=project, user=user, defaults={"role": role})
    return member, path


def remove_member(member: Member, by: User) -> None:
    """Their votes stay."""
    if member.user_id == by.pk:
        raise WorkbenchError("You cannot remove yourself. Ask another owner, or an admin.")
    member.delete()
