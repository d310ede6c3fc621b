//! Quantities, such as `500m` and `1.5Gi`.

use cel::Env;

use super::{Failure, Text, declare, opaque};

const NANOS: i128 = 1_000_000_000;
const TOO_LARGE: Failure = "the quantity is too large";

/// In billionths, to which Kubernetes rounds.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Quantity(i128);
opaque!(Quantity, "kubernetes.Quantity");

pub fn declare_all(env: &mut Env) {
    declare!(env, Global "quantity", |text: Text| Quantity::parse(&text).ok_or("not a quantity")?);
    declare!(env, Global "isQuantity", |text: Text| Quantity::parse(&text).is_some());
    declare!(env, Global "sign", |a: Quantity| a.0.cmp(&0) as i64);
    declare!(env, Member "sign", |a: Quantity| a.0.cmp(&0) as i64);
    declare!(env, Member "isInteger", |a: Quantity| a.to_integer().is_some());
    declare!(env, Member "asInteger", |a: Quantity| a.to_integer().ok_or("the quantity is not an int")?);
    declare!(env, Member "asApproximateFloat", |a: Quantity| a.to_float());
    declare!(env, Member "compareTo", |a: Quantity, b: Quantity| a.0.cmp(&b.0) as i64);
    declare!(env, Member "isGreaterThan", |a: Quantity, b: Quantity| a.0 > b.0);
    declare!(env, Member "isLessThan", |a: Quantity, b: Quantity| a.0 < b.0);
    declare!(env, Member "add", |a: Quantity, b: Quantity| a.plus(b.0)?);
    declare!(env, Member "add", |a: Quantity, b: i64| a.plus(i128::from(b) * NANOS)?);
    declare!(env, Member "sub", |a: Quantity, b: Quantity| a.plus(b.0.checked_neg().ok_or(TOO_LARGE)?)?);
    declare!(env, Member "sub", |a: Quantity, b: i64| a.plus(-i128::from(b) * NANOS)?);
}

impl Quantity {
    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = &unsigned[..unsigned.len() - suffix.len()];
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = format!("{whole}{fraction}").parse::<u128>().ok()?;

        let (factor, exponent) = scale_of(suffix)?;
        let scaled = digits.checked_mul(factor)?;
        let exponent = exponent + 9 - i64::try_from(fraction.len()).ok()?;
        let power = u32::try_from(exponent.abs()).ok().and_then(|exponent| 10_u128.checked_pow(exponent));
        let nanos =
            if exponent < 0 { scaled.div_ceil(power.unwrap_or(u128::MAX)) } else { scaled.checked_mul(power?)? };
        let nanos = i128::try_from(nanos).ok()?;
        Some(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }

    fn plus(&self, nanos: i128) -> Result<Self, Failure> {
        self.0.checked_add(nanos).map(Self).ok_or(TOO_LARGE)
    }

    fn to_integer(&self) -> Option<i64> {
        if self.0 % NANOS == 0 { i64::try_from(self.0 / NANOS).ok() } else { None }
    }

    #[expect(clippy::cast_precision_loss, reason = "the function promises an approximation")]
    fn to_float(&self) -> f64 {
        self.0 as f64 / 1e9
    }
}

/// What a suffix multiplies by: a factor, and a power of ten.
fn scale_of(suffix: &str) -> Option<(u128, i64)> {
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some((_, power)) = BINARY.into_iter().zip(1..).find(|(known, _)| *known == suffix) {
        return Some((1024_u128.pow(power), 0));
    }
    if let Some((_, power)) = DECIMAL.into_iter().zip(-3..).find(|(known, _)| *known == suffix) {
        return Some((1, 3 * power));
    }
    Some((1, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()))
}
