#include "output/push/credentials.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "control/push_options.h"
#include "output/files.h"

namespace prof {
namespace {

constexpr size_t kLongestSecret = 16384;
// Files that are replaced add to the list.
constexpr size_t kMostHidden = 256;

StatusOr<std::string> CheckedSecret(absl::string_view text) {
  if (text.size() > kLongestSecret) return Failure("it is longer than 16 KiB");
  text = absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf"));
  if (text.empty()) return Failure("it is empty, or not set");
  if (std::ranges::any_of(text, absl::ascii_iscntrl)) {
    return Failure("it must be one line of UTF-8");
  }
  return std::string(text);
}

// Follows symlinks, by which Kubernetes replaces a secret.
StatusOr<std::string> ReadSecret(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  std::string text(kLongestSecret + 1, '\0');
  const ssize_t got = file ? read(file.get(), text.data(), text.size()) : -1;
  if (got < 0) return ErrnoToStatus(errno, "cannot read it");
  text.resize(got);
  return CheckedSecret(text);
}

std::string Encoded(const std::string& user, const std::string& value) {
  return user.empty() ? value : absl::Base64Escape(absl::StrCat(user, ":", value));
}

}  // namespace

StatusOr<Credentials> Credentials::Create(const PushConfig& push, const Environment& environment) {
  Credentials all;
  Status status;
  if (push.backend == Backend::kOtlp) {
    const std::string list = FirstSet(
        environment, {"OTEL_EXPORTER_OTLP_PROFILES_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS"});
    for (const auto& [name, value] : OtelPairs(list)) {
      if (const Status checked = CheckHeader(name, value); !checked.ok()) {
        return Failure(absl::StrCat("OTEL_EXPORTER_OTLP_HEADERS: ", checked.message()));
      }
      all.Add({.name = name, .value = value});
      all.HideValueOf(all.headers_.back());
    }
  }
  for (const auto& [name, value] : push.headers) {
    if (const std::optional<Secret> secret = SecretAt(value)) {
      status.Update(all.AddSecret("pushheader", {.name = name}, *secret, environment));
    } else {
      all.Add({.name = name, .value = value});
    }
  }
  if (!push.tenant.empty()) all.Add({.name = "X-Scope-OrgID", .value = push.tenant});
  if (push.token) {
    status.Update(
        all.AddSecret("pushtoken", {"Authorization", "Bearer "}, *push.token, environment));
  }
  if (push.password) {
    status.Update(all.AddSecret("pushpassword", {"Authorization", "Basic ", push.user},
                                *push.password, environment));
  }
  if (!status.ok()) return status;
  return all;
}

Status Credentials::AddSecret(absl::string_view option, Header header, const Secret& secret,
                              const Environment& environment) {
  StatusOr<std::string> value = secret.is_in_file
                                    ? ReadSecret(secret.name)
                                    : CheckedSecret(FirstSet(environment, {secret.name}));
  if (!value.ok()) {
    // Not the variable's name, for which a shell may have put its value.
    return Failure(absl::StrCat(option, ": ",
                                secret.is_in_file ? ToPrintable(secret.name) : "the variable", ": ",
                                value.status().message()));
  }
  header.value = *std::move(value);
  if (secret.is_in_file) header.file = secret.name;
  HideValueOf(header);
  Add(std::move(header));
  return OkStatus();
}

void Credentials::Add(Header header) {
  std::erase_if(headers_, [&](const Header& other) {
    return absl::EqualsIgnoreCase(other.name, header.name);
  });
  headers_.push_back(std::move(header));
}

std::vector<std::string> Credentials::Headers() {
  std::vector<std::string> lines;
  for (Header& header : headers_) {
    if (!header.file.empty()) {
      header.value = ReadSecret(header.file).value_or(header.value);
      HideValueOf(header);
    }
    lines.push_back(
        absl::StrCat(header.name, ": ", header.before, Encoded(header.user, header.value)));
  }
  return lines;
}

void Credentials::HideValueOf(const Header& header) {
  Hide(Encoded(header.user, header.value));
  Hide(header.value);
  // As in "Bearer TOKEN".
  Hide(absl::string_view(header.value).substr(header.value.rfind(' ') + 1));
}

void Credentials::Hide(absl::string_view secret) {
  if (secret.empty() || std::ranges::count(secrets_, std::string(secret)) > 0) return;
  if (secrets_.size() == kMostHidden) secrets_.erase(secrets_.begin() + kMostHidden / 2);
  secrets_.emplace_back(secret);
}

std::string Credentials::WithoutSecrets(std::string text) const {
  // A reply is cut at some length, which may be in the midst of a long token.
  constexpr size_t kTellingStart = 16;
  constexpr char kMark[] = "[secret]";
  std::vector<std::pair<absl::string_view, absl::string_view>> replacements;
  replacements.reserve(secrets_.size());
  for (const std::string& secret : secrets_) replacements.emplace_back(secret, kMark);
  absl::StrReplaceAll(replacements, &text);
  for (const std::string& secret : secrets_) {
    const size_t at =
        secret.size() > kTellingStart ? text.find(secret.substr(0, kTellingStart)) : text.npos;
    if (at != text.npos) text.replace(at, text.npos, kMark);
  }
  return text;
}

}  // namespace prof
