//! Makes clap read flags as Go's `flag` package does, since users' manifests were written for that.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Parser, builder::BoolishValueParser};

pub fn parse<T: Parser>(args: impl IntoIterator<Item = OsString>) -> Result<T, clap::Error> {
    let command = T::command().args_override_self(true).mut_args(|arg| with_environment_variable(as_go_switch(arg)));
    T::from_arg_matches(&command.try_get_matches_from(args.into_iter().map(with_two_dashes))?)
}

fn with_two_dashes(arg: OsString) -> OsString {
    match arg.to_str().and_then(|arg| arg.strip_prefix('-')) {
        Some(name) if name.len() > 1 && name.starts_with(char::is_alphabetic) => format!("--{name}").into(),
        _ => arg,
    }
}

/// Lets a switch be written as `--flag` or as `--flag=false`.
fn as_go_switch(arg: Arg) -> Arg {
    if !matches!(arg.get_action(), ArgAction::SetTrue) {
        return arg;
    }
    let arg = if arg.get_default_values().is_empty() { arg.default_value("false") } else { arg };
    let arg = arg.action(ArgAction::Set).num_args(0..=1).require_equals(true).default_missing_value("true");
    arg.value_name("BOOL").value_parser(BoolishValueParser::new()).hide_possible_values(true)
}

fn with_environment_variable(arg: Arg) -> Arg {
    let variable = format!("CMMC_{}", arg.get_long().unwrap_or_default().to_uppercase().replace('-', "_"));
    // A manifest's template leaves a variable empty to mean that it is not set.
    if std::env::var_os(&variable).is_some_and(|value| value.is_empty()) {
        return arg;
    }
    arg.env(variable).hide_env_values(true)
}
