//! The words that the classifier knows, in their plain form.

/// A list of words, separated by white space.
#[derive(Clone, Copy)]
pub(super) struct Words(&'static str);

impl Words {
    /// Our own copy of `word`, which may end in a plural's or a verb's "s".
    pub(super) fn find(self, word: &str) -> Option<&'static str> {
        self.0.split_ascii_whitespace().find(|known| {
            let ies = || Some(word.strip_suffix("ies")? == known.strip_suffix('y')?);
            matches!(word.strip_prefix(known), Some("" | "s" | "es")) || ies() == Some(true)
        })
    }

    pub(super) fn has(self, word: &str) -> bool {
        self.find(word).is_some()
    }

    pub(super) fn find_any(self, words: &[String]) -> Option<&'static str> {
        words.iter().find_map(|word| self.find(word))
    }

    /// Chinese and Japanese put no spaces between words.
    pub(super) fn find_inside(self, text: &str) -> Option<(usize, &'static str)> {
        let known = self
            .0
            .split_ascii_whitespace()
            .filter(|known| !known.is_ascii());
        known
            .filter_map(|known| Some((text.find(known)?, known)))
            .min()
    }
}

pub(super) const READ: Words = Words(
    "get list read search find fetch retrieve query lookup look show view describe inspect
     check count browse explore discover analyze analyse compare diff explain preview validate
     verify lint calculate compute estimate summarize summarise return display provide give
     obtain grep glob ls cat stat peek ping detect identify recommend suggest locate geocode
     scrape extract parse audit review examine enumerate predict forecast measure research
     whoami echo think tell answer determine see learn understand gather collect recall tail
     watch wait poll scan crawl filter match trace report diagnose assess introspect
     获取 查询 搜索 查找 列出 读取 检索 查看 返回 取得 検索",
);

pub(super) const CHANGE: Words = Words(
    "create add update edit write set put patch modify change insert append prepend upsert
     replace move rename copy duplicate clone fork save store upload import export download
     commit stage unstage checkout switch stash rebase revert reset restore undo push pull
     click type press fill select hover drag scroll navigate open close resize submit toggle
     enable disable start stop pause resume cancel abort assign unassign attach detach link
     unlink mark tag label star unstar follow unfollow subscribe unsubscribe archive unarchive
     complete finish reopen lock unlock dismiss manage configure apply register unregister
     init initialize install sync schedule record index ingest convert format merge split
     connect disconnect login logout authenticate build compile clean clear refresh reload
     restart reboot launch boot trigger retry rerun override overwrite rotate approve reject
     accept join leave play mutate alter migrate rollback upgrade scale make new remember
     comment book reserve place issue request increment decrement promote bump fix mkdir
     创建 添加 更新 修改 写入 设置 保存 上传 编辑 作成",
);

pub(super) const DELETE: Words = Words(
    "delete remove destroy drop purge erase wipe truncate prune uninstall terminate kill
     rm rmdir del trash forget flush teardown cleanup discard shred 删除 清空 削除",
);

/// Verbs that delete only some things: clearing a table does, and clearing a filter does not.
pub(super) const EMPTY: Words = Words("clear reset clean empty");
pub(super) const DATA: Words = Words(
    "database db table collection data bucket index memory history record storage disk volume
     all hard factory graph queue file git",
);

/// Verbs that say nothing until one knows what is run.
pub(super) const RUN: Words =
    Words("run execute exec eval evaluate invoke call perform spawn interpret 执行 运行 実行");
pub(super) const CODE: Words = Words(
    "code command cmd script shell bash sh zsh powershell terminal python javascript js
     typescript node ruby lua applescript osascript sql cypher statement expression program
     process binary snippet cell notebook cli kubectl ssh arbitrary mutation repl container pod
     代码 命令 脚本",
);
/// Names that are enough by themselves.
pub(super) const SHELLS: Words = Words("bash shell exec eval powershell repl sudo");
pub(super) const QUERY_LANGUAGES: Words = Words("sql cypher gremlin aql sqlite mysql postgresql");

pub(super) const PAY: Words = Words(
    "pay refund charge withdraw deposit transfer buy sell purchase trade swap stake unstake
     mint burn donate wire remit 支付 转账",
);
pub(super) const MONEY: Words = Words(
    "payment payout refund charge transfer withdrawal order trade fund money invoice billing
     wallet swap bid usdc eth btc",
);

pub(super) const DEPLOY: Words =
    Words("deploy redeploy undeploy publish unpublish release provision rollout ship 部署 发布");
pub(super) const MERGED: Words = Words("pull pr mr request branch git");

pub(super) const SEND: Words = Words(
    "send post reply forward tweet retweet broadcast notify email mail sms invite share dm
     announce 发送 送信",
);
pub(super) const MESSAGES: Words =
    Words("message email mail sms tweet post dm invitation invite campaign broadcast call");
/// What is sent to a program, or stays inside a ticket or a draft.
pub(super) const NOT_SENT: Words = Words("draft comment key keystroke template review note");

pub(super) const GRANT: Words =
    Words("grant revoke authorize deauthorize ban unban kick suspend impersonate chmod chown");
pub(super) const ACCESS: Words = Words(
    "permission role acl iam rbac access privilege credential password secret apikey mfa
     collaborator member membership admin owner ownership protection policy webhook
     certificate visibility sharing",
);
/// These are access only as the verb's own object: "create user", but not "add user note".
pub(super) const ACCOUNTS: Words = Words("user account token");

pub(super) const OPERATE: Words =
    Words("shutdown reboot drain cordon uncordon failover decommission");
pub(super) const INFRASTRUCTURE: Words = Words(
    "dns nameserver firewall vpc subnet cluster deployment pod namespace instance vm droplet
     infrastructure terraform helm kubectl kubernetes k8s ingress balancer production
     replica container lambda ec2 machine pipeline pipelinerun taskrun",
);

/// Verbs that are as often nouns, so that a later verb is the real one: `commit_list`.
pub(super) const ALSO_NOUNS: Words = Words(
    "issue pull request commit merge release deploy build run call post email mail sms tweet
     comment label tag link record index store transfer trade swap charge refund deposit order
     review report audit research query book place type schedule format export import patch
     stage stash star fork share trigger archive filter match trace scan reply invite purchase
     change update open new start stop set play scale wire ship watch forecast check view diff
     download upload test stake mint trash lock switch sync login dm rollout split",
);

/// Nouns that, as the end of a name with no verb, ask for something to read.
pub(super) const FACTS: Words = Words(
    "info information status detail stat statistic summary history log metric doc documentation
     help guide schema metadata version price quote weather news overview health usage tree
     analysis top result score trend size balance reference example ranking leaderboard",
);

/// Words that may stand before a description's verb.
pub(super) const PREAMBLE: Words = Words(
    "this the a an tool function endpoint method use used it to for will can that which is
     allows allow lets let helps help enables you user also then please call when need want
     purpose description deprecated optionally ,",
);

/// Parameters that choose what a tool does.
pub(super) const SELECTORS: Words =
    Words("action operation op method command mode verb subcommand");
