//! Bearer tokens for an EKS cluster, signed with the function's own IAM role.

use std::env;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use doorward_engine::settings::Eks;
use doorward_engine::state::StateError;
use doorward_kube::TokenSource;
use lambda_http::http::Request;

/// Signs a new token for every request. Signing is local and takes microseconds, and a cached token
/// could expire while the function is frozen.
pub(crate) struct RoleTokens;

impl TokenSource for RoleTokens {
    fn token(&self, cluster: &Eks) -> Result<String, StateError> {
        let variable = |name: &str| {
            env::var(name).map_err(|_| format!("{name} is not set, so no EKS token can be signed"))
        };
        let id = variable("AWS_ACCESS_KEY_ID")?;
        let secret = variable("AWS_SECRET_ACCESS_KEY")?;
        let credentials =
            Credentials::new(id, secret, env::var("AWS_SESSION_TOKEN").ok(), None, "lambda");
        token(&cluster.name, &variable("AWS_REGION")?, credentials, SystemTime::now())
    }
}

/// Builds a token: a presigned `GetCallerIdentity` request, which the cluster sends to STS to learn
/// who we are.
fn token(
    cluster: &str,
    region: &str,
    credentials: Credentials,
    now: SystemTime,
) -> Result<String, StateError> {
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let url = format!("https://sts.{region}.{domain}/?Action=GetCallerIdentity&Version=2011-06-15");
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(Duration::from_secs(60));
    let identity = credentials.into();
    let parameters = v4::SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("sts")
        .time(now)
        .settings(settings)
        .build()?;
    let unsigned = SignableRequest::new(
        "GET",
        &url,
        [("x-k8s-aws-id", cluster)].into_iter(),
        SignableBody::Bytes(&[]),
    )?;
    let mut request = Request::get(&url).body(())?;
    sign(unsigned, &parameters.into())?.into_parts().0.apply_to_request_http1x(&mut request);
    Ok(format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(request.uri().to_string())))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The output of botocore's `generate_presigned_url` for the same dummy credentials and clock.
    const FROM_BOTOCORE: &str = "https://sts.eu-west-1.amazonaws.com/?Action=GetCallerIdentity\
        &Version=2011-06-15\
        &X-Amz-Algorithm=AWS4-HMAC-SHA256\
        &X-Amz-Credential=AKIDEXAMPLE%2F20270115%2Feu-west-1%2Fsts%2Faws4_request\
        &X-Amz-Date=20270115T080000Z\
        &X-Amz-Expires=60\
        &X-Amz-SignedHeaders=host%3Bx-k8s-aws-id\
        &X-Amz-Security-Token=dummy%2Fsession%2Btoken%3D%3D\
        &X-Amz-Signature=e19d3d7d3b43d7106c58a07ff598228b63136b7462bfebe8a8f1600dcb914f60";

    #[test]
    fn the_token_is_the_one_that_botocore_makes() {
        let credentials = Credentials::new(
            "AKIDEXAMPLE",
            "dummy/secret+key",
            Some("dummy/session+token==".into()),
            None,
            "test",
        );
        let clock = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        let token = token("shop", "eu-west-1", credentials, clock).unwrap();
        let url =
            BASE64_URL_SAFE_NO_PAD.decode(token.strip_prefix("k8s-aws-v1.").unwrap()).unwrap();
        let parts = |url: &str| url.split(['?', '&']).map(str::to_owned).collect::<BTreeSet<_>>();
        assert_eq!(parts(str::from_utf8(&url).unwrap()), parts(FROM_BOTOCORE));
    }
}
