// A part of runcore.hpp: strings, errors and ownership.

#ifndef RUNCORE_BASE_HPP
#define RUNCORE_BASE_HPP

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "../runcore.h"

namespace runcore {

// A string of an answer, or `unknown`. It lives as long as the answer.
inline std::string_view view(runcore_str text, std::string_view unknown = {}) noexcept {
  return text.data ? std::string_view(text.data, text.len) : unknown;
}

// What every failure throws.
class Error : public std::runtime_error {
 public:
  explicit Error(const runcore_error &error)
      : std::runtime_error(error.message.data), status(error.status), os_error(error.os_error),
        code(view(error.code)), path(view(error.path)) {}

  runcore_status status;
  int os_error;
  std::string code;
  std::string path;
};

namespace detail {

// Refuses an argument that cannot even be handed to C.
[[noreturn]] inline void refuse(const char *message) {
  const auto text = [](std::string_view words) { return runcore_str{words.data(), words.size()}; };
  throw Error({RUNCORE_INVALID_ARGUMENT, 0, text("invalid-argument"), text(message), {}});
}

}  // namespace detail

// A string argument. `{}` leaves out one that is optional.
class Arg {
 public:
  Arg() = default;
  Arg(const char *text) : borrowed_(text) {}
  Arg(const std::string &text) : borrowed_(whole(text).data()) {}
  Arg(std::string_view text) : copy_(whole(text)) {}
  Arg(runcore_str text) : borrowed_(whole(view(text)).data()) {}

  operator const char *() const noexcept { return copy_ ? copy_->c_str() : borrowed_; }

 private:
  // C would take a NUL for the end, and go on with a part of the string.
  static std::string_view whole(std::string_view text) {
    if (text.find('\0') != text.npos) detail::refuse("a string argument holds a NUL");
    return text;
  }

  const char *borrowed_ = nullptr;
  std::optional<std::string> copy_;
};

namespace detail {

inline void check(runcore_status status) {
  if (status == RUNCORE_OK) return;
  runcore_error error = *runcore_last_error();
  error.status = status;
  throw Error(error);
}

// Calls a function whose last parameter is an output of type T.
template <class T, class Function, class... Inputs>
T ask(Function function, const Inputs &...inputs) {
  T out{};
  check(function(inputs..., &out));
  return out;
}

template <class T, auto release>
class Owner {
 public:
  using c_type = T;

  // Takes over what the C API made.
  explicit Owner(T *owned) noexcept : owned_(owned) {}

  // The pointer for the C API, which stays owned by this.
  T *get() const noexcept { return owned_.get(); }

 private:
  struct Release {
    void operator()(T *owned) const noexcept { release(owned); }
  };
  std::unique_ptr<T, Release> owned_;
};

// Calls a function that makes a handle or an answer.
template <class Made, class Function, class... Inputs>
Made make(Function function, const Inputs &...inputs) {
  return Made(ask<typename Made::c_type *>(function, inputs...));
}

}  // namespace detail

// `text` as a JSON string, with its quotes.
inline std::string quote(Arg text) {
  return detail::Owner<char, runcore_quote_free>(detail::ask<char *>(runcore_quote, text)).get();
}

}  // namespace runcore

#endif  // RUNCORE_BASE_HPP
