// The form that asks for a token.

import { h } from "./dom.js";
import { sentence } from "./format.js";
import { note, problem } from "./parts.js";

/** `refusal` is the service's reason for turning the last token down, if there was one. `entered` gets the new one. */
export function signInForm(refusal, entered) {
  // Anything else cannot be sent in a header.
  const field = h("input", { id: "token", type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const submit = (event) => {
    event.preventDefault();
    entered(field.value.trim());
  };
  // Keystone gives no reason.
  const why = refusal === "Unauthenticated" ? "That token is wrong, revoked or expired" : refusal;
  return h(
    "form.card.sign-in",
    { onsubmit: submit },
    h("h1", {}, "Sign in"),
    h("div", { role: "alert" }, why && problem(sentence(why))),
    h("label", { for: "token" }, "Token"),
    field,
    h("button.primary", {}, "Sign in"),
    note(
      ["Use one from ", h("code", {}, "drydock token create"), ", or ", h("code", {}, "admin.token")],
      [" in the state directory. With Keystone, use ", h("code", {}, "openstack token issue"), "."],
    ),
  );
}
