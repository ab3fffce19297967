//! Calls and answers on a pipe. A message is its length and then its fields, each of which is its length and its bytes.

use super::Answer;
use crate::{Call, Error};

pub type Length = [u8; 4];

pub fn length(bytes: Length) -> usize {
    u32::from_le_bytes(bytes) as usize
}

fn encode(fields: &[&[u8]]) -> Vec<u8> {
    let size: usize = fields.iter().map(|field| size_of::<Length>() + field.len()).sum();
    let mut message = Vec::with_capacity(size_of::<Length>() + size);
    message.extend((size as u32).to_le_bytes());
    for field in fields {
        message.extend((field.len() as u32).to_le_bytes());
        message.extend_from_slice(field);
    }
    message
}

fn decode(mut body: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while let Some((size, rest)) = body.split_first_chunk() {
        let (field, rest) = rest.split_at_checked(length(*size))?;
        fields.push(field);
        body = rest;
    }
    Some(fields)
}

fn texts<'a>(fields: &[&'a [u8]]) -> Option<Vec<&'a str>> {
    fields.iter().map(|field| str::from_utf8(field).ok()).collect()
}

pub fn encode_call(call: Call<'_>) -> Vec<u8> {
    let mut fields = vec![call.input, call.sent.as_bytes()];
    fields.extend(call.programs.iter().map(|program| program.as_bytes()));
    encode(&fields)
}

pub fn with_call<T>(body: &[u8], work: impl FnOnce(Call<'_>) -> T) -> Option<T> {
    let fields = decode(body)?;
    let (input, rest) = fields.split_first()?;
    let rest = texts(rest)?;
    let (sent, programs) = rest.split_first()?;
    Some(work(Call { owner: "", programs, input, sent }))
}

pub fn encode_answer(answer: &Answer, is_reusable: bool) -> Vec<u8> {
    let (kind, texts) = match answer {
        Ok(outputs) => ("outputs", outputs.as_slice()),
        Err(Error::NotJson) => ("not json", [].as_slice()),
        Err(Error::Failed(text)) => ("failed", std::slice::from_ref(text)),
        Err(Error::OverLimit(text)) => ("over limit", std::slice::from_ref(text)),
        Err(Error::Unavailable(text)) => ("unavailable", std::slice::from_ref(text)),
    };
    let mut fields = vec![if is_reusable { "reuse" } else { "retire" }.as_bytes(), kind.as_bytes()];
    fields.extend(texts.iter().map(String::as_bytes));
    encode(&fields)
}

pub fn decode_answer(body: &[u8]) -> Option<(Answer, bool)> {
    let fields = texts(&decode(body)?)?;
    let (fate, rest) = fields.split_first()?;
    let answer = match *rest {
        ["outputs", ref outputs @ ..] => Ok(outputs.iter().map(|&output| output.to_owned()).collect()),
        ["not json"] => Err(Error::NotJson),
        ["failed", text] => Err(Error::Failed(text.into())),
        ["over limit", text] => Err(Error::OverLimit(text.into())),
        ["unavailable", text] => Err(Error::Unavailable(text.into())),
        _ => return None,
    };
    Some((answer, *fate == "reuse"))
}
