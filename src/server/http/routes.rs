//! The routes of the webhook port and of the admin port.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, extract};

use super::offload;
use crate::server::admission::Malformed;
use crate::server::review::rejection::{Rejection, catch_panic};
use crate::server::review::{State, mutate, preview, validate};

type Shared = extract::State<Arc<State>>;

pub fn webhook(state: Arc<State>) -> Router {
    Router::new()
        .route("/mutate", post(mutate))
        .route("/preview", post(preview))
        .route("/validate-policy", post(validate_policy))
        .with_state(state)
}

pub fn admin(state: Arc<State>) -> Router {
    Router::new()
        .route("/livez", get(async || "ok\n"))
        .route("/readyz", get(readyz))
        .route("/metrics", get(metrics))
        .with_state(state)
}

#[derive(Clone, Copy)]
enum Route {
    Mutate,
    Preview,
    ValidatePolicy,
}

async fn mutate(state: Shared, body: Body) -> Response {
    let started = Instant::now();
    let response = respond(&state, catch_panic(review(&state, Route::Mutate, body)).await);
    state.metrics.review_duration.observe(started.elapsed().as_secs_f64());
    response
}

async fn preview(state: Shared, body: Body) -> Response {
    respond(&state, catch_panic(review(&state, Route::Preview, body)).await)
}

async fn validate_policy(state: Shared, body: Body) -> Response {
    respond(&state, catch_panic(review(&state, Route::ValidatePolicy, body)).await)
}

async fn review(state: &Arc<State>, route: Route, body: Body) -> Result<Vec<u8>, Rejection> {
    let received = state.bodies.read(body).await?;
    let (state, bytes) = (Arc::clone(state), received.bytes.clone());
    match route {
        Route::Mutate => {
            offload::by_size(bytes.len(), move || async move {
                // The review's future is boxed because it takes kilobytes, which each enclosing
                // future would copy.
                Box::pin(mutate::review(&state, text(&bytes)?)).await
            })
            .await
        }
        Route::Preview => {
            offload::by_size(bytes.len(), move || async move {
                Box::pin(preview::review(&state, text(&bytes)?)).await
            })
            .await
        }
        Route::ValidatePolicy => Box::pin(validate::review(&state, text(&bytes)?)).await,
    }
}

fn text(body: &[u8]) -> Result<&str, Malformed> {
    Ok(str::from_utf8(body)?)
}

fn respond(state: &State, review: Result<Vec<u8>, Rejection>) -> Response {
    let mut response = match review {
        Ok(json) => (
            [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))],
            Body::from(json),
        )
            .into_response(),
        Err(rejection) => {
            if let Some(reason) = rejection.reason() {
                state.metrics.requests_rejected.with([reason]).inc();
                // Only the client gets the message, which may quote the request.
                tracing::warn!(reason, "request rejected");
            }
            rejection.into_response()
        }
    };
    // The API server's pooled connections outlive this replica's endpoint, and a review on a broken
    // connection is never retried. This header makes the API server close each connection before
    // the replica stops.
    if state.draining.is_set() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn readyz(state: Shared) -> (StatusCode, &'static str) {
    match (state.ready.is_set(), state.draining.is_set()) {
        (_, true) => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
        (false, _) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "waiting for a valid policy, its caches or the certificate\n",
        ),
        (true, false) if state.policy.get().is_none() => {
            (StatusCode::SERVICE_UNAVAILABLE, "no policy ConfigMap has a valid version\n")
        }
        (true, false) => (StatusCode::OK, "ok\n"),
    }
}

async fn metrics(state: Shared) -> impl IntoResponse {
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, format)], state.metrics.encode())
}
