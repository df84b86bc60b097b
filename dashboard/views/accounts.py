"""Signing in, and a user's own password, address and tokens."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from dashboard.accounts import sign_in_tokens
from dashboard.errors import failure
from dashboard.tokens import create_token
from dashboard.views.access import user_of

_BACKEND = "django.contrib.auth.backends.ModelBackend"

sign_in = auth.LoginView.as_view(redirect_authenticated_user=True)


class ChoosePassword(auth.PasswordResetConfirmView):
    template_name = "registration/password.html"
    post_reset_login, post_reset_login_backend = True, _BACKEND
    success_url = reverse_lazy("home")

    def form_valid(self, form: Any) -> HttpResponse:
        form.user.tokens.all().delete()  # whoever had the account may have made some
        return super().form_valid(form)


def locked_out(request: HttpRequest, *_: Any) -> HttpResponse:
    minutes = settings.AXES_COOLOFF_TIME.seconds // 60
    return failure(request, 429, f"Too many wrong passwords. Try again in {minutes} minutes.")


@login_not_required
@never_cache
@require_GET
@transaction.atomic
def sign_in_link(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    user = User.objects.select_for_update().filter(pk=user_id, is_active=True).first()
    if user and sign_in_tokens.check_token(user, token):
        login(request, user, _BACKEND)
    elif request.user != user:
        return render(request, "registration/link_used.html", status=403)
    return redirect("home")


class ResetPassword(auth.PasswordResetView):
    template_name = "registration/reset.html"
    email_template_name = "registration/reset_mail.txt"
    success_url = reverse_lazy("login")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(**kwargs, sends_mail=settings.SENDS_MAIL)

    def form_valid(self, form: Any) -> HttpResponse:
        messages.success(self.request, "If an account has that address, a link is on its way.")
        return super().form_valid(form)


def password(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    kind = PasswordChangeForm if user.has_usable_password() else SetPasswordForm
    form = kind(user, request.POST or None)
    if form.is_valid():
        revoked = kind is PasswordChangeForm and user.tokens.all().delete()[0]
        update_session_auth_hash(request, form.save())
        messages.success(
            request, f"Your password is set.{' Your tokens are revoked.' * bool(revoked)}"
        )
        return redirect("home")
    return render(request, "registration/password.html", {"form": form, "validlink": True})


class AddressForm(forms.Form):
    email = forms.EmailField(
        label="E-mail address", required=False, max_length=254, help_text="To reset a password."
    )
    password = forms.CharField(label="Your password", strip=False, widget=forms.PasswordInput)


class TokenForm(forms.Form):
    name = forms.CharField(label="What the token is for", max_length=100)


@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user, action, secret = user_of(request), request.POST.get("action"), None
    address = AddressForm(
        request.POST if action == "address" else None, initial={"email": user.email}
    )
    naming = TokenForm(request.POST if action == "token" else None)
    if (
        address.is_valid()
    ):  # whoever sets the address can take the account, so a session is too little
        if user.check_password(address.cleaned_data["password"]):
            User.objects.filter(pk=user.pk).update(email=address.cleaned_data["email"])
            messages.success(request, "Your address is saved.")
            return redirect("account")
        address.add_error("password", "That is not your password.")
    if naming.is_valid():
        secret, naming = create_token(user, naming.cleaned_data["name"]), TokenForm()
    if (revoked := request.POST.get("revoke", "")).isdecimal():
        user.tokens.filter(pk=int(revoked[:19])).delete()
        return redirect("account")
    context = {
        "address": settings.SENDS_MAIL and user.has_usable_password() and address,
        "naming": naming,
        "secret": secret,
        "tokens": user.tokens.order_by("pk"),
    }
    return render(request, "registration/account.html", context)
