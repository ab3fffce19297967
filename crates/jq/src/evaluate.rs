//! Runs programs on an input, in this process.

use std::{
    fmt::{self, Display, Write},
    panic::{AssertUnwindSafe, catch_unwind},
};

use jaq_core::{Ctx, Vars};

use crate::{Call, Error, compile, functions::Data, json, limits::LONGEST_ERROR};

/// As [`run`](crate::run), with no limit on time, memory or stack: for the simulation, unit tests and fuzzing.
pub fn evaluate(call: Call<'_>) -> Result<Vec<String>, Error> {
    // jaq panics on a few values, such as the length of the least integer.
    catch_unwind(AssertUnwindSafe(|| outputs(call))).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(failed(format_args!("jq failed: {}", text.unwrap_or("no reason given"))))
    })
}

fn outputs(call: Call<'_>) -> Result<Vec<String>, Error> {
    let input = json::read(call.input)?;
    let sent =
        json::read(call.sent.as_bytes()).map_err(|_| failed("$sent is not JSON within jq's limits"))?;
    let mut writer = json::Writer::default();
    let run = |program: &&str| {
        let filter = compile::cached(program).map_err(failed)?;
        let context = Ctx::<Data>::new(&filter.lut, Vars::new([sent.clone()]));
        for output in filter.id.run((context, input.clone())) {
            let value =
                output.map_err(|raised| raised.get_err().map_or_else(|_| failed("jq stopped"), failed))?;
            writer.line(&value)?;
        }
        Ok(writer.take())
    };
    call.programs.iter().map(run).collect()
}

/// An error can hold the whole reply, so formatting stops at the limit.
fn failed(reason: impl Display) -> Error {
    let mut start = Start { text: String::new(), room: LONGEST_ERROR };
    let is_cut = write!(start, "{reason}").is_err();
    // jaq writes the string of `error("why")` as JSON.
    let quoted = if is_cut { format!("{}\"", start.text) } else { start.text.clone() };
    let text = serde_json::from_str(&quoted).unwrap_or(start.text);
    Error::Failed(if is_cut { text + "…" } else { text })
}

struct Start {
    text: String,
    room: usize,
}

impl Write for Start {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
            self.text.push(character);
        }
        Ok(())
    }
}
