//! Numbers as mainframes store them.

use restage_delimited::spelling::Storage;

/// In ASCII, a zoned number's last digit and its sign are one of these.
const PUNCHED: [&[u8; 10]; 2] = [b"{ABCDEFGHI", b"}JKLMNOPQR"];

pub fn most_width(storage: Storage) -> usize {
    match storage {
        Storage::Packed => 20,
        Storage::Zoned => 38,
        Storage::Binary => 8,
    }
}

/// Whether a sign's four bits mean minus.
fn is_minus(sign: u8) -> Option<bool> {
    (sign > 9).then_some(matches!(sign, 0xb | 0xd))
}

/// Appends the plain text of a stored number. Nothing, if the bytes are none.
pub fn read(
    bytes: &[u8],
    (storage, scale): (Storage, u8),
    ebcdic: bool,
    text: &mut Vec<u8>,
) -> Option<()> {
    let (mut figures, mut count) = ([0; 40], 0);
    let mut push = |digit: u8| {
        figures[count] = digit.wrapping_add(b'0');
        count += 1;
        (digit <= 9).then_some(())
    };
    let (last, others) = bytes.split_last()?;
    let negative = match storage {
        Storage::Packed => {
            others.iter().try_for_each(|byte| push(byte >> 4).and(push(byte & 0xf)))?;
            push(last >> 4).and(is_minus(last & 0xf))?
        }
        Storage::Zoned if ebcdic => {
            others
                .iter()
                .skip_while(|byte| **byte == 0x40)
                .try_for_each(|byte| push(byte ^ 0xf0))?;
            push(last & 0xf).and(is_minus(last >> 4))?
        }
        Storage::Zoned => {
            others.trim_ascii_start().iter().try_for_each(|byte| push(byte ^ b'0'))?;
            let tables = [b"0123456789", b"pqrstuvwxy", PUNCHED[0], PUNCHED[1]];
            let at = tables.into_iter().flatten().position(|punched| punched == last)?;
            push((at % 10) as u8).and(Some(at / 10 % 2 == 1))?
        }
        Storage::Binary => {
            let number = bytes[1..]
                .iter()
                .fold(i64::from(bytes[0] as i8), |number, byte| number << 8 | i64::from(*byte));
            number.unsigned_abs().to_string().bytes().try_for_each(|figure| push(figure - b'0'))?;
            number < 0
        }
    };
    let (whole, fraction) = figures[..count].split_at(count.saturating_sub(scale.into()));
    text.extend(negative.then_some(b'-'));
    text.extend(whole.iter().skip_while(|figure| **figure == b'0'));
    text.extend(whole.iter().all(|figure| *figure == b'0').then_some(b'0'));
    text.extend((scale > 0).then_some(b'.'));
    text.extend(std::iter::repeat_n(&b'0', usize::from(scale) - fraction.len()).chain(fraction));
    Some(())
}

/// Fills `bytes` with a number, given as its plain text. Nothing, if it does not fit.
pub fn write(plain: &[u8], storage: Storage, ebcdic: bool, bytes: &mut [u8]) -> Option<()> {
    let negative = plain.starts_with(b"-");
    let sign = if negative { 0xd } else { 0xc };
    let mut digits =
        plain.iter().rev().filter(|byte| byte.is_ascii_digit()).map(|figure| figure - b'0');
    let mut next = || digits.next().unwrap_or(0);
    let (last, others) = bytes.split_last_mut()?;
    match storage {
        Storage::Packed => {
            *last = next() << 4 | sign;
            others.iter_mut().rev().for_each(|byte| *byte = next() | next() << 4);
        }
        Storage::Zoned => {
            *last = if ebcdic {
                sign << 4 | next()
            } else {
                PUNCHED[usize::from(negative)][usize::from(next())]
            };
            others
                .iter_mut()
                .rev()
                .for_each(|byte| *byte = next() | if ebcdic { 0xf0 } else { b'0' });
        }
        Storage::Binary => {
            let number = digits.rev().try_fold(0_i128, |number, digit| {
                number.checked_mul(10)?.checked_add(digit.into())
            })?;
            let number = if negative { -number } else { number };
            bytes.copy_from_slice(&number.to_be_bytes()[16 - bytes.len()..]);
            return matches!(number >> (8 * bytes.len() - 1), 0 | -1).then_some(());
        }
    }
    digits.all(|digit| digit == 0).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_storage_has_its_published_bytes() {
        for (plain, storage, ebcdic, bytes) in [
            ("-123.45", Storage::Packed, true, &b"\x12\x34\x5d"[..]),
            ("0.05", Storage::Packed, false, b"\x5c"),
            ("-1.20", Storage::Zoned, true, b"\xf0\xf1\xf2\xd0"),
            ("-1.21", Storage::Zoned, false, b"012J"),
            ("0.00", Storage::Zoned, false, b"00{"),
            ("-327.68", Storage::Binary, true, b"\x80\x00"),
        ] {
            let (mut text, mut written) = (Vec::new(), vec![0; bytes.len()]);
            read(bytes, (storage, 2), ebcdic, &mut text).unwrap();
            write(plain.as_bytes(), storage, ebcdic, &mut written).unwrap();
            assert_eq!((&text[..], &written[..]), (plain.as_bytes(), bytes));
        }
    }

    #[test]
    fn nothing_is_cut_or_made_up() {
        for (plain, storage) in
            [("1000", Storage::Packed), ("100", Storage::Zoned), ("32768", Storage::Binary)]
        {
            assert_eq!(write(plain.as_bytes(), storage, true, &mut [0; 2]), None);
        }
        for (bytes, storage) in [
            (b"\x1a\x2c", Storage::Packed),
            (b"\x12\x34", Storage::Packed),
            (b"\xc1\xc1", Storage::Zoned),
        ] {
            assert_eq!(read(bytes, (storage, 0), true, &mut Vec::new()), None);
        }
    }
}
