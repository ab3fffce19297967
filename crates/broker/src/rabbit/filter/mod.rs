//! Rewrites the frames that the broker sends into ones that lapin can always read.
//!
//! RabbitMQ passes on whatever a publisher wrote: names that are not UTF-8, tables of any depth, headers that
//! outgrow `frame_max`. lapin answers each by dropping the connection, and the message is then delivered again. So
//! what a publisher chose is sanitized or left out here, before lapin parses it.

mod properties;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use lapin::protocol::constants::{FRAME_BODY, FRAME_END, FRAME_HEADER, FRAME_HEARTBEAT, FRAME_METHOD};

use self::properties::with_length;
use crate::BODY_KEPT;

/// The type, channel and payload length that start a frame.
const FRAME_START: usize = 7;
/// What the buffer shrinks back to after an outsize frame.
const BUFFER_KEPT: usize = 512 * 1024;

#[derive(Default)]
pub struct Filter {
    /// The start of a frame whose end has yet to arrive.
    partial: Vec<u8>,
    /// For each channel whose current body is being cut short, how much more of it is kept.
    cutting: HashMap<u16, usize>,
    /// Set once the peer has sent something other than a frame. That is for lapin to report.
    is_foreign: bool,
}

impl Filter {
    /// Takes the next bytes of the stream, and appends the frames that they complete to `out`.
    pub fn feed(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        let mut buffer = std::mem::take(&mut self.partial);
        buffer.extend_from_slice(bytes);
        let mut done = 0;
        while !self.is_foreign
            && let Some(&[kind, c0, c1, length @ ..]) = buffer[done..].first_chunk::<FRAME_START>()
        {
            self.is_foreign = ![FRAME_METHOD, FRAME_HEADER, FRAME_BODY, FRAME_HEARTBEAT].contains(&kind);
            let rest = &buffer[done + FRAME_START..];
            let length = u32::from_be_bytes(length) as usize;
            let Some(&end) = rest.get(length) else { break };
            self.is_foreign |= end != FRAME_END;
            if !self.is_foreign {
                self.rewrite(kind, u16::from_be_bytes([c0, c1]), &rest[..length], out);
                done += FRAME_START + length + 1;
            }
        }
        if self.is_foreign {
            return out.extend_from_slice(&buffer[done..]);
        }
        if done > 0 {
            buffer.drain(..done);
            buffer.shrink_to(BUFFER_KEPT);
        }
        self.partial = buffer;
    }

    fn rewrite(&mut self, kind: u8, channel: u16, payload: &[u8], out: &mut Vec<u8>) {
        match (kind, payload.split_first_chunk::<12>()) {
            (FRAME_METHOD, _) => frame(out, kind, channel, |out| {
                let start = out.len();
                out.extend_from_slice(payload);
                sanitize_method(&mut out[start..]);
            }),
            (FRAME_HEADER, Some((&[c0, c1, _, _, size @ ..], properties))) => {
                let size = u64::from_be_bytes(size);
                let whole_size = (size > BODY_KEPT as u64).then_some(size);
                match whole_size {
                    Some(_) => self.cutting.insert(channel, BODY_KEPT),
                    None => self.cutting.remove(&channel),
                };
                frame(out, kind, channel, |out| {
                    out.extend([c0, c1, 0, 0]);
                    out.extend(size.min(BODY_KEPT as u64).to_be_bytes());
                    properties::rewrite(properties, whole_size, out);
                });
            }
            (FRAME_BODY, _) => match self.cutting.get_mut(&channel) {
                // A heartbeat takes its place, or lapin would take a long body for a silent broker.
                Some(0) => frame(out, FRAME_HEARTBEAT, 0, |_| {}),
                Some(left) => {
                    let kept = payload.len().min(*left);
                    *left -= kept;
                    frame(out, kind, channel, |out| out.extend_from_slice(&payload[..kept]));
                }
                None => frame(out, kind, channel, |out| out.extend_from_slice(payload)),
            },
            _ => frame(out, kind, channel, |out| out.extend_from_slice(payload)),
        }
    }
}

fn frame(out: &mut Vec<u8>, kind: u8, channel: u16, payload: impl FnOnce(&mut Vec<u8>)) {
    out.push(kind);
    out.extend(channel.to_be_bytes());
    with_length(out, payload);
    out.push(FRAME_END);
}

/// Sanitizes the short strings of the methods that quote a publisher.
fn sanitize_method(payload: &mut [u8]) -> Option<()> {
    let (method, mut rest) = payload.split_first_chunk_mut::<4>()?;
    // For each short string, the number of other bytes that come before it.
    let gaps: &[usize] = match method {
        // basic.deliver: consumer tag, exchange, routing key
        [0, 60, 0, 60] => &[0, 9, 0],
        // basic.return: reply text, exchange, routing key
        [0, 60, 0, 50] => &[2, 0, 0],
        // connection.close and channel.close: reply text
        [0, 10, 0, 50] | [0, 20, 0, 40] => &[2],
        _ => &[],
    };
    for &gap in gaps {
        let (length, after) = rest.get_mut(gap..)?.split_first_mut()?;
        let (text, after) = after.split_at_mut_checked(usize::from(*length))?;
        if str::from_utf8(text).is_err() {
            text.iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'?');
        }
        rest = after;
    }
    Some(())
}
