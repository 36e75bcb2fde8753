// A part of runcore.hpp: writes the JSON in which options and rows reach the C library.

#ifndef RUNCORE_JSON_HPP
#define RUNCORE_JSON_HPP

#include <chrono>
#include <cmath>
#include <cstddef>
#include <limits>
#include <locale>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base.hpp"

namespace runcore {

// Any std::chrono duration converts to this.
using Milliseconds = std::chrono::duration<double, std::milli>;

// A JSON value. A string stays a string, whatever it holds; `Json::raw` is for text that is JSON already.
class Json {
 public:
  Json(std::nullptr_t) : text_("null") {}
  Json(const char *text) : text_(text ? quote(text) : "null") {}
  Json(const std::string &text) : text_(quote(text)) {}
  Json(std::string_view text) : text_(quote(text)) {}
  Json(runcore_str text) : text_(text.data ? quote(text) : "null") {}

  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  Json(Number number) {
    if constexpr (std::is_same_v<Number, bool>) {
      text_ = number ? "true" : "false";
    } else if constexpr (std::is_integral_v<Number>) {
      text_ = std::to_string(number);
    } else {
      text_ = print(static_cast<double>(number));
    }
  }

  template <class Item>
  Json(const std::vector<Item> &items) : text_("[") {
    for (const auto &item : items) text_ += (text_.size() > 1 ? "," : "") + Json(item).text_;
    text_ += ']';
  }

  // JSON from elsewhere, such as a provider's `usage`. The library checks it when it is passed.
  static Json raw(std::string_view json) {
    Json value(nullptr);
    value.text_ = json;
    return value;
  }

  const std::string &text() const noexcept { return text_; }

 private:
  // The program's locale may have a decimal comma, so it is kept out of this.
  static std::string print(double number) {
    if (!std::isfinite(number)) detail::refuse("a number must be finite");
    std::stringstream stream;
    stream.imbue(std::locale::classic());
    for (int digits = std::numeric_limits<double>::digits10;; digits++) {
      stream.str({});
      stream.clear();
      stream.precision(digits);
      stream << number;
      double read = 0;
      stream >> read;
      if (read == number || digits == std::numeric_limits<double>::max_digits10) return stream.str();
    }
  }

  std::string text_;
};

// A time: a point of the system's clock, epoch milliseconds, or text such as "2026-10-01", "today" or "7d".
class Moment : public Json {
 public:
  template <class Value, std::enable_if_t<std::is_convertible_v<const Value &, Json>, int> = 0>
  Moment(const Value &value) : Json(value) {}

  template <class Duration>
  Moment(std::chrono::time_point<std::chrono::system_clock, Duration> time)
      : Json(std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count()) {}
};

namespace detail {

// A JSON object whose setters return `Self`, so that they can be chained. Setting a key again replaces its value.
template <class Self>
class Builder {
 public:
  std::string json() const {
    std::string text = "{";
    for (const auto &[key, value] : members_) text += (text.size() > 1 ? "," : "") + key + ':' + value;
    return text + '}';
  }

  operator Json() const { return Json::raw(json()); }

 protected:
  Self &set(Arg key, const Json &value) {
    const std::string quoted = quote(key);
    auto member = members_.begin();
    while (member != members_.end() && member->first != quoted) ++member;
    if (member == members_.end()) {
      members_.emplace_back(quoted, value.text());
    } else {
      member->second = value.text();
    }
    return static_cast<Self &>(*this);
  }

  // Sets a key to a string, or takes an absent one for `null`.
  Self &set_text(Arg key, Arg text) { return set(key, static_cast<const char *>(text)); }

 private:
  std::vector<std::pair<std::string, std::string>> members_;
};

}  // namespace detail

// An object with keys of your own, as for `meta`.
class Object : public detail::Builder<Object> {
 public:
  using Builder::set;
};

// An argument that is a `Typed` or its JSON text. `{}` gives the defaults.
template <class Typed>
class JsonOr : public Arg {
 public:
  using Arg::Arg;
  JsonOr() = default;
  JsonOr(const Arg &json) : Arg(json) {}
  JsonOr(const Typed &typed) : Arg(std::string_view(typed.json())) {}
};

}  // namespace runcore

#endif  // RUNCORE_JSON_HPP
