//! The cold start: loads the configuration, and reports a failure to Lambda.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use doorward_core::EngineBuilder;
use doorward_engine::gateway::Gateway;
use doorward_engine::settings::{CONFIG_VARIABLE, Inputs, SetupError};
use doorward_kube::Connector;
use lambda_http::Error;
use lambda_http::http::Method;
use lambda_runtime_api_client::{PooledClient, build_request};
use serde_json::json;

use crate::eks::RoleTokens;

const RUNTIME_API: &str = "AWS_LAMBDA_RUNTIME_API";
const MEMORY_SIZE: &str = "AWS_LAMBDA_FUNCTION_MEMORY_SIZE";
const ERROR_TYPE: &str = "Runtime.ConfigInvalid";

pub(crate) fn gateway(policies: &EngineBuilder) -> Result<Gateway, SetupError> {
    let named = env::var_os(CONFIG_VARIABLE).filter(|file| !file.is_empty()).map(PathBuf::from);
    let beside_binary = || {
        Some(env::current_exe().ok()?.with_file_name("doorward.yaml")).filter(|file| file.exists())
    };
    let settings = Inputs::of_process(named.or_else(beside_binary)).load()?;
    if settings.auth().tokens.is_empty() && !settings.auth().anonymous {
        return Err(SetupError::new(
            "auth.tokens: a function's URL is public, so give at least one token (DOORWARD__AUTH__TOKENS), or set auth.anonymous to true",
        ));
    }
    doorward_core::policy_files(&settings).check_none_is_blank()?;
    let engine = Connector::default()
        .with_eks_tokens(Arc::new(RoleTokens))
        .build(policies, &settings)?
        .into_inner();
    Gateway::new(engine, &settings).inspect(Gateway::log_setup)
}

/// Checks the environment variables without which Lambda's runtime library would panic.
pub(crate) fn check_environment() -> Result<(), String> {
    let is_valid = |name: &str| {
        env::var(name).is_ok_and(|value| name != MEMORY_SIZE || value.parse::<i32>().is_ok())
    };
    let needed =
        [RUNTIME_API, "AWS_LAMBDA_FUNCTION_NAME", MEMORY_SIZE, "AWS_LAMBDA_FUNCTION_VERSION"];
    match needed.into_iter().find(|name| !is_valid(name)) {
        Some(name) => Err(format!(
            "{name} is missing or invalid; this program runs in AWS Lambda or an emulator of it"
        )),
        None => Ok(()),
    }
}

/// Tells Lambda why the function cannot start, so that an invoker sees more than an exit code.
pub(crate) async fn report(error: &SetupError) {
    tracing::error!(cause = %error, "cannot start");
    if env::var_os(RUNTIME_API).is_some()
        && let Err(failure) = post_init_error(error).await
    {
        tracing::warn!(cause = %failure, "cannot report the error to Lambda");
    }
}

async fn post_init_error(error: &SetupError) -> Result<(), Error> {
    let body = json!({"errorType": ERROR_TYPE, "errorMessage": error.to_string()}).to_string();
    let request = build_request()
        .method(Method::POST)
        .uri("/2018-06-01/runtime/init/error")
        .header("lambda-runtime-function-error-type", ERROR_TYPE);
    PooledClient::builder().build().call(request.body(body.into())?).await.map(drop)
}
