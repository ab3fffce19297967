//! Graph's front door: checks the token, routes a call, applies limits and faults, and logs it.

mod batch;
mod delta;
mod events;
mod frontend;
mod notifications;
mod places;
mod reply;
mod request;
mod subscriptions;
mod translate;
mod wire;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use axum::routing::any;
use paceline_env::Env;
use tokio::time::Instant;

pub use frontend::Frontend;
pub use notifications::Lifecycle;
use reply::{Answer, Reply};
use request::Request;
pub use subscriptions::Subscription;

use super::{Call, Directory, GraphSimulator, Logged, directory};

const ROOT: &str = "/graph/v1.0";

pub fn routes() -> Router<GraphSimulator> {
    Router::new().route(&format!("{ROOT}/{{*path}}"), any(serve))
}

async fn serve(
    State(graph): State<GraphSimulator>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let url = uri.path_and_query().map_or("", |url| url.as_str().trim_start_matches(ROOT));
    let request = Request::new(method, url, super::origin(&headers), headers, body);
    let bearer = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    let reply = match bearer.and_then(|token| graph.bearer_of(token)) {
        None => Reply::error(401, "InvalidAuthenticationToken", "Access token is empty, invalid or expired.")
            .stamped(&graph.env),
        Some(directory) => {
            let reply = answer(&directory, &request).await;
            // For a batch, that judged and logged only the envelope.
            if request.call() == Call::Batch
                && reply.status == 200
                && let Ok(parts) = batch::parse(&request)
            {
                batch::run(&directory, parts).await
            } else {
                reply
            }
        }
    };
    reply.into_http(&request, &graph.env)
}

/// Answers one call, whether it came alone or as part of a batch.
async fn answer(directory: &Directory, request: &Request) -> Reply {
    let started = Instant::now();
    let mailbox = request.user().map(|user| match directory.state().exchange.mailbox(user) {
        Some(mailbox) => mailbox.address.clone(),
        None => user.to_lowercase(),
    });
    let fault = directory.state().fault(request.call(), mailbox.as_deref());
    let answer = match (fault, &mailbox) {
        (Some(fault), _) => Err(Reply::from(fault)),
        (None, Some(address)) => in_mailbox(&mut directory.state(), address, request, &directory.env),
        (None, None) => match request.call() {
            Call::Batch => batch::parse(request).map(|_| Reply::empty(200)),
            Call::Places => places::list(&directory.state().exchange, request),
            Call::Subscription => subscriptions::answer(directory, request).await,
            _ => Err(request.unsupported()),
        },
    };
    let reply = answer.unwrap_or_else(|refusal| refusal.stamped(&directory.env));
    let logged = Logged {
        call: request.call(),
        method: request.method.to_string(),
        url: request.url.clone(),
        mailbox,
        in_batch: request.in_batch,
        status: reply.status,
        client_request_id: request.header("client-request-id").map(str::to_owned),
        correlation_id: request.header("x-correlation-id").map(str::to_owned),
        started,
        ended: None,
        page: reply.page,
    };
    frontend::linger(directory, logged).await;
    reply
}

fn in_mailbox(state: &mut directory::State, address: &str, request: &Request, env: &Env) -> Answer {
    let (mailbox, frontend) = state.open(address).ok_or_else(|| {
        Reply::error(404, "ErrorInvalidUser", &format!("The requested user '{address}' is invalid."))
    })?;
    frontend.admit(Instant::now())?;
    let style = wire::Style::of(request, mailbox, &frontend.quirks)?;
    match (request.call(), request.method.as_str()) {
        (Call::Delta, "GET") => delta::page(mailbox, frontend, request, &style, env.uuid()),
        (Call::CalendarView, "GET") => events::calendar_view(mailbox, request, &style),
        (Call::Event, "GET") => events::get(mailbox, request, &style),
        (Call::Instances, "GET") => events::instances(mailbox, request, &style),
        (Call::Extension, _) => events::extension(mailbox, request),
        (Call::Translate, "POST") => translate::ids(mailbox, request),
        _ => Err(request.unsupported()),
    }
}
